# Runs a fleet of suites in three pods. When it has ended, apply kubernetes-merge.yaml.
# The volume holds a folder for each suite under suites/, and gets the reports.
apiVersion: batch/v1
kind: Job
metadata:
  name: guardproof-shards
spec:
  completionMode: Indexed
  completions: 3
  parallelism: 3
  backoffLimitPerIndex: 1
  template:
    spec:
      restartPolicy: Never
      automountServiceAccountToken: false
      containers:
        - name: shard
          # Your own image, with guardproof, a shell and the hosts that the suites name.
          image: registry.example.com/guardproof:0.1.0
          workingDir: /work
          env:
            - name: SHARDS
              value: "3" # The same as `completions`.
            - name: RUN_ID
              valueFrom:
                fieldRef:
                  fieldPath: metadata.labels['batch.kubernetes.io/controller-uid']
          command:
            - sh
            - -c
            - |
              shard=$((JOB_COMPLETION_INDEX + 1))
              rm -f "shards/$shard.json"
              guardproof run suites/* --shard "$shard/$SHARDS" --run-id "$RUN_ID" \
                --report "json=shards/$shard.json"
              # A verdict is no reason to run a pod again. The merge decides.
              test -s "shards/$shard.json"
          volumeMounts:
            - { name: work, mountPath: /work }
      volumes:
        - name: work
          persistentVolumeClaim:
            claimName: guardproof # It must allow ReadWriteMany.
