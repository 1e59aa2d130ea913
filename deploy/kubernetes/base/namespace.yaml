apiVersion: v1
kind: Namespace
metadata:
  name: veduta
  labels:
    pod-security.kubernetes.io/enforce: restricted
