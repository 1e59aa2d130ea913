# For `--cluster`. The options are those of dask_kubernetes.operator.KubeCluster.
# Its namespace must admit the library's own pods, which `veduta` does not.
# `make-secrets.sh NAMESPACE` puts the secret veduta-s3 there. List here any other AWS_ variable that you need.
kubernetes:
  image: veduta:0.4.0 # where you pushed the image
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
    - name: AWS_SESSION_TOKEN
      valueFrom: {secretKeyRef: {name: veduta-s3, key: AWS_SESSION_TOKEN, optional: true}}
    - name: AWS_REGION
      valueFrom: {secretKeyRef: {name: veduta-s3, key: AWS_REGION, optional: true}}
    - name: AWS_DEFAULT_REGION
      valueFrom: {secretKeyRef: {name: veduta-s3, key: AWS_DEFAULT_REGION, optional: true}}
    - name: AWS_ENDPOINT
      valueFrom: {secretKeyRef: {name: veduta-s3, key: AWS_ENDPOINT, optional: true}}
    - name: AWS_ENDPOINT_URL
      valueFrom: {secretKeyRef: {name: veduta-s3, key: AWS_ENDPOINT_URL, optional: true}}
    - name: AWS_ENDPOINT_URL_S3
      valueFrom: {secretKeyRef: {name: veduta-s3, key: AWS_ENDPOINT_URL_S3, optional: true}}
    - name: AWS_VIRTUAL_HOSTED_STYLE_REQUEST
      valueFrom: {secretKeyRef: {name: veduta-s3, key: AWS_VIRTUAL_HOSTED_STYLE_REQUEST, optional: true}}

adapt:
  minimum: 2
  maximum: 16
