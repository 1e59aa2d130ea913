"""The forms in which results leave Veduta: tables, pages and annotations."""
