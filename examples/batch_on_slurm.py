"""Index a folder and answer a table of queries, on one cluster of SLURM jobs.

usage: python batch_on_slurm.py CLUSTER.yaml PHOTOS STORE QUERIES.csv RESULTS.csv
"""

import sys

import veduta

cluster, photos, store, table, results = sys.argv[1:]

queries, unusable = veduta.read_queries(table)
for name, reason in unusable:
    print(f"Skipped {name}: {reason}", file=sys.stderr)

with veduta.Cluster(cluster) as client:
    veduta.index(photos, store, client=client, progress=True)
    with veduta.open(store, client=client, progress=True) as collection:
        veduta.write_csv(collection.search_batch(queries), results)
    rounds = client.get_events("veduta")
print(f"{len(queries)} queries took {len(rounds)} rounds of mining.")
