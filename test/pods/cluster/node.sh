#!/usr/bin/env bash
# node.sh STATE_DIR
#
# Runs a one-node cluster in a sandbox with an empty network namespace. Prints "ready" once pods can run
# and reach Services, then stays until it is killed.
set -euo pipefail
state=$1
node_ip=10.244.0.1
config=/run/config
export KUBECONFIG=$state/kubeconfig

if [[ $(ip -oneline link | wc -l) != 1 ]]; then
  echo "node.sh needs an empty network namespace" >&2
  exit 2
fi

daemon() { "$@" </dev/null &>"$state/logs/$1.log" & }

wait_for() {
  local give_up=$((SECONDS + 180)) output
  until output=$("$@" 2>&1); do
    if ((SECONDS > give_up)); then
      echo "gave up on \`$*\`: $output" >&2
      exit 1
    fi
    sleep 0.5
  done
}

mkdir -p "$state/logs"
cp -r "$(dirname "$0")/config" $config
hostname node

# The bridge would take a new MAC address as pods come and go, unless it is given one.
ip link add cni0 address 02:00:00:00:00:01 type bridge
ip address add $node_ip/24 dev cni0
ip link set lo up
ip link set cni0 up
ip route add 10.96.0.0/24 dev cni0

token=$(openssl rand -hex 16)
echo "$token,admin,admin,system:masters" >$config/tokens.csv
openssl genrsa -out $config/service-account.key 2048
# The API server signs its own certificate, and puts the authority in the same file.
ca=$state/certs/apiserver.crt

daemon containerd --config $config/containerd.toml
daemon etcd --data-dir /run/etcd
daemon kube-apiserver --etcd-servers http://127.0.0.1:2379 --cert-dir "$state/certs" \
  --advertise-address $node_ip --service-cluster-ip-range 10.96.0.0/24 \
  --authorization-mode RBAC --token-auth-file $config/tokens.csv \
  --service-account-issuer https://kubernetes.default.svc \
  --service-account-key-file $config/service-account.key \
  --service-account-signing-key-file $config/service-account.key \
  --feature-gates MutatingAdmissionPolicy=true --runtime-config admissionregistration.k8s.io/v1beta1=true \
  --kubelet-preferred-address-types InternalIP

wait_for ctr version
for archive in "$state"/images/*.tar; do
  ctr --namespace k8s.io images import "$archive" >&2
done

wait_for test -s "$ca"
{
  kubectl config set-cluster test --server https://$node_ip:6443 --certificate-authority "$ca"
  kubectl config set-credentials admin --token "$token"
  kubectl config set-context test --cluster test --user admin
  kubectl config use-context test
} >&2
wait_for kubectl get --raw /readyz

daemon kube-controller-manager --kubeconfig "$KUBECONFIG" --secure-port 0 --leader-elect=false \
  --root-ca-file "$ca" --service-account-private-key-file $config/service-account.key \
  --flex-volume-plugin-dir /run/volume-plugins
daemon kube-scheduler --kubeconfig "$KUBECONFIG" --secure-port 0 --leader-elect=false
daemon kubelet --kubeconfig "$KUBECONFIG" --config $config/kubelet.yaml --node-ip $node_ip
wait_for kubectl wait --for condition=Ready --timeout 5s node/node

kubectl config view --flatten >$config/kube-proxy.kubeconfig
daemon kube-proxy --config $config/kube-proxy.yaml
wait_for kubectl get configmap/kube-root-ca.crt serviceaccount/default
wait_for kubectl get --raw /readyz --server https://10.96.0.1 --request-timeout 1s

echo ready
wait
