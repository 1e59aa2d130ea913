#!/usr/bin/env bash
# Creates the namespace and its two secrets: new TLS keys, good for a year, and your AWS_ variables.
# It also lets the pods reach your endpoint's port. To renew all this, run it again and restart the pods.
# Given the name of a namespace, it only puts your AWS_ variables there, for cluster.yaml.
set -euo pipefail
: "${AWS_ACCESS_KEY_ID:?}" "${AWS_SECRET_ACCESS_KEY:?}"
namespace=${1:-veduta}
endpoint=${AWS_ENDPOINT_URL_S3:-${AWS_ENDPOINT_URL:-${AWS_ENDPOINT:-}}}
if [ -z "$endpoint${AWS_REGION:-}${AWS_DEFAULT_REGION:-}" ]; then
    echo "AWS_REGION is not set, so the pods will look for your bucket in us-east-1." >&2
fi

keys=$(mktemp -d)
trap 'rm -rf "$keys"' EXIT
for name in "${!AWS_@}"; do
    case $name in
        *_FILE | *_PROFILE | AWS_CA_BUNDLE | AWS_CONTAINER_*) ;; # these mean something only on this machine
        *) if [ -n "${!name}" ]; then printf '%s=%s\n' "$name" "${!name}"; fi ;;
    esac
done >"$keys/s3.env"

put() {
    kubectl create secret "$@" --namespace "$namespace" --dry-run=client --output yaml |
        kubectl apply --server-side --filename -
}
if [ $# -gt 0 ]; then
    put generic veduta-s3 --from-env-file "$keys/s3.env"
    exit
fi

openssl req -x509 -newkey rsa:3072 -nodes -days 365 -subj /CN=veduta \
    -keyout "$keys/tls.key" -out "$keys/tls.crt" 2>/dev/null
kubectl apply --filename "$(dirname "$0")/base/namespace.yaml"
put tls veduta-tls --cert "$keys/tls.crt" --key "$keys/tls.key"
put generic veduta-s3 --from-env-file "$keys/s3.env"

port=443
if [[ $endpoint == http://* ]]; then port=80; fi
if [[ $endpoint =~ ^https?://[^/]+:([0-9]+)(/|$) ]]; then port=${BASH_REMATCH[1]}; fi
kubectl apply --filename - <<END
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {name: veduta-s3, namespace: veduta}
spec:
  podSelector: {}
  policyTypes: [Egress]
  egress: [ports: [{port: $port, protocol: TCP}]]
END
