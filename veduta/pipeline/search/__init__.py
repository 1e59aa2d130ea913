"""Answer a query. `stages.py` lists the steps, and `cues/` has each kind of evidence."""
