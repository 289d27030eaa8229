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
                varsSecret: {type: string, description: A Secret whose keys are further variables. Keep it until this object is gone.}
            status:
              type: object
              properties:
                receipt: {type: string, description: What tfsafe needs from one run to the next. Keep it in backups.}
                outputs:
                  type: object
                  description: The outputs that are not sensitive. The Secret NAME-outputs has all.
                  additionalProperties: {type: string}
                approve: {type: string, description: The digest of a destructive plan that waits for approval.}
                accept: {type: string, description: The token of an incident that waits for a decision.}
                unlock: {type: string, description: The ID of the lock that holds the state.}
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
