# The environment of every container.
apiVersion: v1
kind: ConfigMap
metadata:
  name: veduta-settings
data:
  # The network policy shuts out the node's metadata service, so a pod without keys need not wait for it.
  AWS_EC2_METADATA_DISABLED: "true"
  DASK_DISTRIBUTED__COMM__REQUIRE_ENCRYPTION: "True"
  DASK_DISTRIBUTED__COMM__TLS__CA_FILE: /etc/veduta/tls.crt
  DASK_DISTRIBUTED__COMM__TLS__SCHEDULER__CERT: /etc/veduta/tls.crt
  DASK_DISTRIBUTED__COMM__TLS__SCHEDULER__KEY: /etc/veduta/tls.key
  DASK_DISTRIBUTED__COMM__TLS__WORKER__CERT: /etc/veduta/tls.crt
  DASK_DISTRIBUTED__COMM__TLS__WORKER__KEY: /etc/veduta/tls.key
  DASK_DISTRIBUTED__COMM__TLS__CLIENT__CERT: /etc/veduta/tls.crt
  DASK_DISTRIBUTED__COMM__TLS__CLIENT__KEY: /etc/veduta/tls.key
  # The operator has no keys, so it scales the cluster through the scheduler's HTTP API.
  DASK_DISTRIBUTED__SCHEDULER__HTTP__ROUTES: >-
    ["distributed.http.scheduler.api", "distributed.http.scheduler.prometheus",
    "distributed.http.health", "distributed.http.statics"]
  DASK_DISTRIBUTED__WORKER__PROFILE__ENABLED: "False"
  MALLOC_TRIM_THRESHOLD_: "536870912"
  MALLOC_MMAP_MAX_: "0"
  MALLOC_ARENA_MAX: "1"
  NUMBA_CACHE_DIR: /tmp/numba
