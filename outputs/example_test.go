package outputs_test

import (
	"fmt"
	"log"
	"net/netip"

	"github.com/tfsafe/tfsafe/outputs"
)

func Example() {
	set, err := outputs.Parse([]byte(`{
		"db":       {"sensitive": false, "type": ["map", "number"], "value": {"port": 5432}},
		"password": {"sensitive": true, "type": "string", "value": "hunter2"}
	}`))
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(outputs.Get[int](set, "db.port"))
	fmt.Println(outputs.Get[int8](set, "db.port"))
	fmt.Print(set.Table())
	// Output:
	// 5432 <nil>
	// 0 output db.port is of type number, and cannot be read as int8: it is out of range
	// NAME      TYPE    VALUE
	// db        map     {"port":5432}
	// password  string  (sensitive)
}

func ExampleSet_Decode() {
	set, err := outputs.Parse([]byte(`{"properties": {"provisioningState": "Succeeded", "outputs": {
		"clusterProperties": {"type": "Object", "value": {"podCidr": "10.244.0.0/16"}},
		"quotA_BYTES":       {"type": "Int", "value": 9007199254740993},
		"adminKey":          {"type": "SecureString"}
	}}}`))
	if err != nil {
		log.Fatal(err)
	}
	var result struct {
		Cluster struct {
			Pods netip.Prefix `json:"podCidr"`
		} `json:"clusterProperties"`
		Quota int64         `json:"QUOTA_BYTES"`
		Key   outputs.Value `json:"adminKey"`
	}
	if err := set.Decode(&result); err != nil {
		log.Fatal(err)
	}
	fmt.Println(result.Cluster.Pods, result.Quota, result.Key.Presence())
	// Output: 10.244.0.0/16 9007199254740993 withheld
}

func ExampleSet_Split() {
	set, err := outputs.Of(map[string]any{"hosts": []string{"a", "b"}, "token": "hunter2"})
	if err != nil {
		log.Fatal(err)
	}
	public, sensitive := set.MarkSensitive("token").Split()
	fmt.Println(public.Strings())
	fmt.Println(sensitive)
	// Output:
	// map[hosts:["a","b"]] <nil>
	// {token=(sensitive)}
}
