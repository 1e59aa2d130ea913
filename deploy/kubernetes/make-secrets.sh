#!/usr/bin/env bash
# Creates the namespace and its two secrets: new TLS keys, good for a year, and your AWS_ variables.
# To renew them, run this again and restart the pods.
set -euo pipefail
: "${AWS_ACCESS_KEY_ID:?}" "${AWS_SECRET_ACCESS_KEY:?}"

keys=$(mktemp -d)
trap 'rm -rf "$keys"' EXIT
openssl req -x509 -newkey rsa:3072 -nodes -days 365 -subj /CN=veduta \
    -keyout "$keys/tls.key" -out "$keys/tls.crt" 2>/dev/null
for name in AWS_ACCESS_KEY_ID AWS_SECRET_ACCESS_KEY AWS_REGION AWS_ENDPOINT_URL; do
    if [ -n "${!name:-}" ]; then printf '%s=%s\n' "$name" "${!name}"; fi
done >"$keys/s3.env"

put() {
    kubectl create secret "$@" --namespace veduta --dry-run=client --output yaml |
        kubectl apply --server-side --filename -
}
kubectl apply --filename "$(dirname "$0")/base/namespace.yaml"
put tls veduta-tls --cert "$keys/tls.crt" --key "$keys/tls.key"
put generic veduta-s3 --from-env-file "$keys/s3.env"
