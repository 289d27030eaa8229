package location_test

import (
	"fmt"

	"github.com/tfsafe/tfsafe/internal/state/location"
)

func ExampleResolve() {
	at, err := location.Resolve(location.Request{
		Type: "http", Settings: map[string]any{"address": "https://states.example/app", "password": "a-token"},
	})
	if err != nil {
		fmt.Println(err)
		return
	}
	fmt.Println(at.Settings["address"], at.Capabilities().Locking.Why)
	// Output: https://states.example/app lock_address is not set
}
