apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: terraformdeployments.tfsafe.example.com
spec:
  group: tfsafe.example.com
  scope: Namespaced
  names:
    kind: TerraformDeployment
    plural: terraformdeployments
    shortNames: [tfd]
  versions:
    - name: v1alpha1
      served: true
      storage: true
      subresources:
        status: {}
      additionalPrinterColumns:
        - {name: Ready, type: string, jsonPath: '.status.conditions[?(@.type=="Ready")].status'}
        - {name: Reason, type: string, jsonPath: '.status.conditions[?(@.type=="Ready")].reason'}
        - {name: Age, type: date, jsonPath: .metadata.creationTimestamp}
      schema:
        openAPIV3Schema:
          type: object
          required: [spec]
          properties:
            spec:
              type: object
              x-kubernetes-validations:
                - {rule: has(self.source) || has(self.inline), message: set source or inline}
              properties:
                source: {type: string, description: "A git, registry or archive address, or a directory in the image."}
                version: {type: string, description: The version of a registry address.}
                inline: {type: string, description: "Configuration, alone or added to the source."}
                vars:
                  type: object
                  description: The module's variables.
                  x-kubernetes-preserve-unknown-fields: true
                providers:
                  type: object
                  description: Settings by provider, such as aws or aws.west. They merge over the module's own block.
                  additionalProperties: {type: object, x-kubernetes-preserve-unknown-fields: true}
                env:
                  type: object
                  description: Variables for Terraform, its providers and scripts.
                  additionalProperties: {type: string}
                varsSecret: {type: string, description: "A Secret whose keys are further variables of the module. Each value is read as with -var, so it can be a list or a map."}
                allowUnusedVars: {type: boolean, description: Leave out the variables that the module does not declare.}
                envSecret: {type: string, description: A Secret whose keys are further variables of the environment.}
                filesSecret: {type: string, description: "A Secret of files. Each key is the variable that gets the file's path, such as KUBE_CONFIG_PATH."}
                gitSecret: {type: string, description: "A Secret that maps the host of a git server or registry to a token, or to user:password."}
                shownKeys:
                  type: array
                  description: Keys of varsSecret and envSecret whose values may appear in the status, events and logs. All others are hidden.
                  items: {type: string}
                deploymentID: {type: string, maxLength: 4096, description: "Names the deployment, and so its state. The default is NAMESPACE/NAME/UID of the first object of this name."}
                suspend: {type: boolean, description: "Stop any run in order, and then do nothing, not even on deletion."}
                planOnly: {type: boolean, description: "Write status.plan, and apply nothing."}
                deletionPolicy:
                  type: string
                  description: Destroy, the default, uses what was last applied. Orphan leaves the objects and the state.
                  enum: [Destroy, DestroyFromSpec, Orphan]
                timeout:
                  type: string
                  description: How long a reconcile may take before Terraform is interrupted. The default is 1h.
                  maxLength: 32
                  x-kubernetes-validations:
                    - {rule: duration(self) > duration('0s'), message: give a duration such as 30m}
                targets: {type: array, items: {type: string}, description: Limit plans to these addresses.}
                replace: {type: array, items: {type: string}, description: Instances to replace once. Change or clear the list to ask again.}
                relocate: {type: boolean, description: Accept what changes with the path that the module runs in. Set it only if a message asks for it.}
                imports:
                  type: object
                  description: Maps an address to the ID of an object to adopt there.
                  additionalProperties: {type: string}
            status:
              type: object
              default: {observedGeneration: -1}
              properties:
                observedGeneration: {type: integer, format: int64}
                deploymentID: {type: string, description: The ID that the state belongs to.}
                receipt: {type: string, description: What tfsafe needs from one run to the next. Keep it in backups.}
                revision: {type: string, description: The commit or version that was last applied.}
                checkedAt: {type: string, format: date-time, description: When the last check for drift began.}
                checkKind: {type: string, description: Whether that check was quick or full.}
                settledAt: {type: string, format: date-time, description: When a deploy last found nothing to do. Quick checks follow only that.}
                check: {type: string, description: The value of the check annotation that has been acted on.}
                replaced: {type: array, items: {type: string}, description: The value of spec.replace that has been acted on.}
                outputs:
                  type: object
                  description: The outputs that are not sensitive, up to 64 KiB. The Secret NAME-outputs has all.
                  additionalProperties: {type: string}
                plan: {type: string, description: "The plan that waits for approval, with secrets hidden."}
                approve: {type: string, description: The digest of that plan.}
                accept: {type: string, description: The token of an incident that waits for a decision.}
                unlock: {type: string, description: The ID of the lock that holds the state.}
                requeue: {type: string, description: Changes when another pod asks the leader to reconcile.}
                machines:
                  type: array
                  description: The last few of the controller's processes that have worked on the state, and so may hold its lock.
                  items: {type: object, properties: {host: {type: string}, name: {type: string}}}
                conditions:
                  type: array
                  x-kubernetes-list-type: map
                  x-kubernetes-list-map-keys: [type]
                  items:
                    type: object
                    required: [type, status, reason, lastTransitionTime]
                    properties:
                      type: {type: string}
                      status: {type: string, enum: ["True", "False", Unknown]}
                      reason: {type: string}
                      message: {type: string, maxLength: 32768}
                      observedGeneration: {type: integer, format: int64}
                      lastTransitionTime: {type: string, format: date-time}
