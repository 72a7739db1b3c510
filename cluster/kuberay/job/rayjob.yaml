# One command on a cluster that ends with it. kustomization.yaml fills in the cluster.
apiVersion: ray.io/v1
kind: RayJob
metadata:
  name: affectlab-job
spec:
  # A retry gets a new cluster and resumes, for which a sweep needs its --name.
  entrypoint: >-
    affectlab sweep public_art/ntu data.path=s3://YOUR-BUCKET/nturgbd
    --space learning_rate --trials 16 --name ntu --register ntu
  backoffLimit: 2
  shutdownAfterJobFinishes: true
  ttlSecondsAfterFinished: 60
  submitterPodTemplate:
    metadata:
      labels:
        app.kubernetes.io/part-of: affectlab
    spec:
      restartPolicy: Never
      automountServiceAccountToken: false
      containers:
        - name: submitter
          resources:
            limits: {cpu: 500m, memory: 1Gi}
