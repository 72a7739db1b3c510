# A head, CPU workers that decode and GPU workers that train. It needs KubeRay 1.6 or later.
apiVersion: ray.io/v1
kind: RayCluster
metadata:
  name: affectlab
spec:
  rayVersion: "2.61.0"
  # KubeRay draws the token, keeps it in a Secret of the cluster's name, and gives it to every container.
  authOptions:
    mode: token
  enableInTreeAutoscaling: true
  autoscalerOptions:
    version: v2
    idleTimeoutSeconds: 300  # a new GPU node has to pull several GB
    securityContext: &confined
      runAsNonRoot: true
      allowPrivilegeEscalation: false
      capabilities: {drop: [ALL]}
      seccompProfile: {type: RuntimeDefault}

  headGroupSpec:
    serviceType: ClusterIP
    rayStartParams:
      num-cpus: "0"  # the head is left to the jobs' drivers
      disable-usage-stats: "true"
    template:
      metadata:
        labels: &labels
          app.kubernetes.io/part-of: affectlab
        annotations:
          cluster-autoscaler.kubernetes.io/safe-to-evict: "false"
          karpenter.sh/do-not-disrupt: "true"
      spec:
        # Every job ends with the head, so it keeps off the spot nodes of GKE, EKS, Karpenter and AKS.
        affinity:
          nodeAffinity:
            requiredDuringSchedulingIgnoredDuringExecution:
              nodeSelectorTerms:
                - matchExpressions:
                    - {key: cloud.google.com/gke-spot, operator: NotIn, values: ["true"]}
                    - {key: eks.amazonaws.com/capacityType, operator: NotIn, values: [SPOT]}
                    - {key: karpenter.sh/capacity-type, operator: NotIn, values: [spot]}
                    - {key: kubernetes.azure.com/scalesetpriority, operator: NotIn, values: [spot]}
        containers:
          - name: ray
            image: affectlab:cpu
            securityContext: *confined
            env: &places
              # Ray tells a job only of the nodes that are up. Keep this in step with the worker groups below.
              - {name: AFFECTLAB_AUTOSCALE, value: "8x14cpu,8x8cpu+1gpu"}
              # No pod starts without these three, as each would otherwise keep its results to itself.
              - name: AFFECTLAB_STORAGE
                valueFrom: {secretKeyRef: {name: affectlab-places, key: AFFECTLAB_STORAGE}}
              - name: AFFECTLAB_STUDY_DB
                valueFrom: {secretKeyRef: {name: affectlab-places, key: AFFECTLAB_STUDY_DB}}
              - name: MLFLOW_TRACKING_URI
                valueFrom: {secretKeyRef: {name: affectlab-places, key: MLFLOW_TRACKING_URI}}
            envFrom: &credentials
              - secretRef: {name: affectlab-places}
            resources:
              limits: {cpu: "4", memory: 16Gi}

  workerGroupSpecs:
    - groupName: cpu
      replicas: 1
      minReplicas: 1
      maxReplicas: 8
      rayStartParams: {}
      template:
        metadata:
          labels: *labels
        spec:
          automountServiceAccountToken: false
          # Workers take spot nodes where there are any.
          affinity: &on-spot
            nodeAffinity:
              preferredDuringSchedulingIgnoredDuringExecution:
                - weight: 100
                  preference: {matchExpressions: [{key: cloud.google.com/gke-spot, operator: In, values: ["true"]}]}
                - weight: 100
                  preference: {matchExpressions: [{key: eks.amazonaws.com/capacityType, operator: In, values: [SPOT]}]}
                - weight: 100
                  preference: {matchExpressions: [{key: karpenter.sh/capacity-type, operator: In, values: [spot]}]}
                - weight: 100
                  preference:
                    matchExpressions: [{key: kubernetes.azure.com/scalesetpriority, operator: In, values: [spot]}]
          tolerations:
            - &gke-spot {key: cloud.google.com/gke-spot, operator: Exists, effect: NoSchedule}
            - &aks-spot {key: kubernetes.azure.com/scalesetpriority, operator: Exists, effect: NoSchedule}
          containers:
            - name: ray
              image: affectlab:cpu
              securityContext: *confined
              env: *places
              envFrom: *credentials
              resources:
                limits: {cpu: "14", memory: 48Gi}

    - groupName: gpu
      replicas: 0
      minReplicas: 0
      maxReplicas: 8
      rayStartParams: {}
      template:
        metadata:
          labels: *labels
        spec:
          automountServiceAccountToken: false
          affinity: *on-spot
          tolerations:
            - *gke-spot
            - *aks-spot
            - {key: nvidia.com/gpu, operator: Exists, effect: NoSchedule}
          containers:
            - name: ray
              image: affectlab:cuda
              securityContext: *confined
              env: *places
              envFrom: *credentials
              resources:
                limits: {cpu: "8", memory: 48Gi, nvidia.com/gpu: "1"}
