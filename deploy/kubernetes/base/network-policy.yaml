apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: veduta
spec:
  podSelector: {}
  policyTypes: [Ingress, Egress]
  ingress:
    - from: [podSelector: {}]
    - from:
        - namespaceSelector: {}
          podSelector:
            matchLabels: {app.kubernetes.io/name: dask-kubernetes-operator}
      ports: [{port: 8787, protocol: TCP}]
  egress:
    - to: [podSelector: {}]
    - to:
        - namespaceSelector:
            matchLabels: {kubernetes.io/metadata.name: kube-system}
      ports: [{port: 53, protocol: UDP}, {port: 53, protocol: TCP}]
    # S3. Narrow this to your endpoint. If that has another port, make-secrets.sh adds a policy for it.
    - ports: [{port: 443, protocol: TCP}]
