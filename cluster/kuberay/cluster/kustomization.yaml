# A standing cluster: kubectl apply --kustomize cluster/kuberay/cluster
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [raycluster.yaml, networkpolicy.yaml]
images:
  # Set newName to the repository that you pushed affectlab:cpu and affectlab:cuda to.
  - {name: affectlab, newName: registry.invalid/affectlab}
