# A lasting cluster, for searches.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: veduta
resources: [../base, autoscaler.yaml]
