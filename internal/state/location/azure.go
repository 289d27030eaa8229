package location

import (
	"cmp"
	"strconv"
	"strings"

	"github.com/tfsafe/tfsafe/internal/fault"
)

// checkAzure names all that is missing at once. The backend itself may first spend
// minutes looking for a login, and its failure would count as worth another try.
func (l *Location) checkAzure() error {
	if l.computed {
		return nil // what seems to be missing may come from a variable
	}
	var missing []string
	for _, name := range kinds["azurerm"].identity {
		if l.Setting(name) == "" {
			missing = append(missing, name)
		}
	}
	entra, _ := strconv.ParseBool(l.Setting("use_azuread_auth"))
	if !entra && cmp.Or(l.Setting("access_key"), l.Setting("sas_token"), l.Setting("resource_group_name")) == "" {
		missing = append(missing, "a way into the storage account (resource_group_name, access_key, sas_token, or use_azuread_auth = true)")
	}
	if len(missing) > 0 {
		return fault.Invalid.Errorf("the azurerm backend needs %s: add that to the backend's settings", strings.Join(missing, " and "))
	}
	return nil
}
