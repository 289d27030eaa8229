# Needs no provider, cloud account or server: terraform_data is built in.

variable "name" {
  description = "Whom to greet."
  type        = string
  default     = "world"
}

resource "terraform_data" "greeting" {
  input = "Hello, ${var.name}!"
}

output "greeting" {
  value = terraform_data.greeting.output
}
