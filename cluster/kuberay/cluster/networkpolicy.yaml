# Ray's token does not guard the ports on which PyTorch's workers exchange gradients, so only our own pods reach them.
# `kubectl port-forward` is not subject to a policy.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: affectlab
spec:
  podSelector:
    matchLabels: &ours
      app.kubernetes.io/part-of: affectlab
  policyTypes: [Ingress]
  ingress:
    - from:
        - podSelector: {matchLabels: *ours}
    # The operator asks the Jobs API, with the token, how a RayJob is doing.
    - from:
        - namespaceSelector: {}
          podSelector:
            matchLabels: {app.kubernetes.io/component: kuberay-operator}
      ports: [{port: 8265}]
