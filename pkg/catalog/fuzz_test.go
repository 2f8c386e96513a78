package catalog

import (
	"bytes"
	"testing"
)

func FuzzReadGivesSoundOffersOrAnError(f *testing.F) {
	f.Add([]byte("provider,region,instance_type,arch,vcpu,memory_mib,ondemand_hourly,spot_hourly,currency,zones\naws,r,t,amd64,2,4096,0.1,0.03,USD,a b\n"))
	f.Fuzz(func(t *testing.T, file []byte) {
		offers, err := Read("file", bytes.NewReader(file))
		for _, o := range offers {
			if err == nil && (o.CPU <= 0 || o.Memory <= 0 || o.HourlyCost < 0 || o.InstanceType == "" || o.Zone == "") {
				t.Errorf("accepted %+v", o)
			}
		}
	})
}
