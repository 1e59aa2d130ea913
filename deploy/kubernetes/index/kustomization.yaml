# An indexing job. It gets a cluster of its own, with the pods of the base's.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: veduta
resources: [../base, dask-job.yaml]
patches:
  - patch: |
      apiVersion: kubernetes.dask.org/v1
      kind: DaskCluster
      metadata:
        name: veduta
        annotations: {config.kubernetes.io/local-config: "true"}
replacements:
  - source: {kind: DaskCluster, fieldPath: spec.scheduler}
    targets: [{select: {kind: DaskJob}, fieldPaths: [spec.cluster.spec.scheduler]}]
  - source: {kind: DaskCluster, fieldPath: spec.worker.spec}
    targets: [{select: {kind: DaskJob}, fieldPaths: [spec.cluster.spec.worker.spec]}]
  - source: {kind: DaskCluster, fieldPath: spec.worker.spec.containers.0.image}
    targets:
      - select: {kind: DaskJob}
        fieldPaths: [spec.job.spec.initContainers.0.image, spec.job.spec.containers.0.image]
  - source: {kind: DaskJob, fieldPath: metadata.name}
    targets:
      - select: {kind: DaskJob}
        fieldPaths: ["spec.cluster.spec.scheduler.service.selector.[dask.org/cluster-name]"]
