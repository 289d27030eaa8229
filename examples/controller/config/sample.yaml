apiVersion: tfsafe.example.com/v1alpha1
kind: TerraformDeployment
metadata: {name: hello, namespace: default}
spec:
  inline: |
    variable "name" {}
    resource "terraform_data" "greeting" { input = "Hello, ${var.name}!" }
    output "greeting" { value = terraform_data.greeting.output }
  vars: {name: cluster}
