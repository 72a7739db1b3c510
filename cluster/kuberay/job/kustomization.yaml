# One job: kubectl apply --kustomize cluster/kuberay/job
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [../cluster, rayjob.yaml]

# The RayCluster is only copied from, and is not created.
patches:
  - patch: |
      apiVersion: ray.io/v1
      kind: RayCluster
      metadata:
        name: affectlab
        annotations:
          config.kubernetes.io/local-config: "true"

replacements:
  - source: {kind: RayCluster, fieldPath: spec}
    targets:
      - select: {kind: RayJob}
        fieldPaths: [spec.rayClusterSpec]
        options: {create: true}
  - source: {kind: RayCluster, fieldPath: spec.headGroupSpec.template.spec.affinity}
    targets:
      - select: {kind: RayJob}
        fieldPaths: [spec.submitterPodTemplate.spec.affinity]
        options: {create: true}
  - source: {kind: RayCluster, fieldPath: spec.headGroupSpec.template.spec.containers.0.image}
    targets:
      - select: {kind: RayJob}
        fieldPaths: [spec.submitterPodTemplate.spec.containers.0.image]
        options: {create: true}
  - source: {kind: RayCluster, fieldPath: spec.autoscalerOptions.securityContext}
    targets:
      - select: {kind: RayJob}
        fieldPaths: [spec.submitterPodTemplate.spec.containers.0.securityContext]
        options: {create: true}
