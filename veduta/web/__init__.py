"""The page and the JSON API of `veduta serve`."""
