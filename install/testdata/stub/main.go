// The smallest program that can be made into a stub.
package main

import "github.com/tfsafe/tfsafe/internal/testing/stubprogram"

func main() { stubprogram.Run() }
