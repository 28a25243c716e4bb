# Joins what kubernetes-shards.yaml wrote. The Job fails unless the whole run is sound.
apiVersion: batch/v1
kind: Job
metadata:
  name: guardproof-merge
spec:
  backoffLimit: 0
  template:
    spec:
      restartPolicy: Never
      automountServiceAccountToken: false
      containers:
        - name: merge
          image: registry.example.com/guardproof:0.1.0
          workingDir: /work
          command:
            - sh
            - -c
            - |
              guardproof merge shards/*.json --state-dir state \
                --report junit=reports/report.xml --report html=reports/report.html
              code=$?
              # Left in place, these shards could pass for those of the next run.
              rm -f shards/*.json
              exit "$code"
          volumeMounts:
            - { name: work, mountPath: /work }
      volumes:
        - name: work
          persistentVolumeClaim:
            claimName: guardproof
