"""Index a folder on this machine, search it, and write a page.

usage: python search_locally.py PHOTOS STORE SKETCH PAGE.html
"""

import sys

import veduta

photos, store, sketch, page = sys.argv[1:]

veduta.index(photos, store, progress=True)
with veduta.open(store) as collection:
    result = collection.search(sketch, top=5)

for match in result.matches:
    print(f"{match.score:5.1f}  {match.image}  {match.box}")
veduta.write_html(result, page)
