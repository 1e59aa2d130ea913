apiVersion: kubernetes.dask.org/v1
kind: DaskAutoscaler
metadata:
  name: veduta
spec:
  cluster: veduta
  minimum: 2 # a worker that is retired loses its cache, so keep enough to hold the store
  maximum: 16
