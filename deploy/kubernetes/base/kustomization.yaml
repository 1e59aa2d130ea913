apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [namespace.yaml, settings.yaml, network-policy.yaml, dask-cluster.yaml]
images:
  - name: veduta
    newName: veduta # where you pushed the image
    newTag: 0.4.0
