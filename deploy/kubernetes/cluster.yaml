# For `--cluster`. The options are those of dask_kubernetes.operator.KubeCluster.
# This short form has no TLS. Its namespace needs the secret veduta-s3, and must admit the library's own pods.
kubernetes:
  image: veduta:0.3.0 # where you pushed the image
  n_workers: 2
  worker_command: [dask, worker, --nthreads=1, --memory-limit=3584MiB]
  resources:
    requests: {cpu: "1", memory: 4Gi}
    limits: {cpu: "1", memory: 4Gi}
  env:
    - name: AWS_ACCESS_KEY_ID
      valueFrom: {secretKeyRef: {name: veduta-s3, key: AWS_ACCESS_KEY_ID}}
    - name: AWS_SECRET_ACCESS_KEY
      valueFrom: {secretKeyRef: {name: veduta-s3, key: AWS_SECRET_ACCESS_KEY}}

adapt:
  minimum: 2
  maximum: 16
