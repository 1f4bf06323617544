package coordinator

import (
	"reflect"
	"testing"

	"github.com/rollcall/rollcall/suites/internal/link"
)

func TestTheServiceHasAnRPCMethodForEachCallOfTheClient(t *testing.T) {
	client, server := reflect.TypeFor[link.Coordinator](), reflect.TypeFor[*service]()
	for call := range client.Methods() {
		reply := reflect.TypeFor[link.None]()
		if call.Type.NumOut() == 2 {
			reply = call.Type.Out(0)
		}
		method, found := server.MethodByName(call.Name)
		if !found || method.Type.NumIn() != 3 || method.Type.In(2) != reflect.PointerTo(reply) {
			t.Errorf("the service has no method %s that replies with %v", call.Name, reply)
		} else if call.Type.NumIn() == 2 && method.Type.In(1) != call.Type.In(1) {
			t.Errorf("%s sends %v, but the service takes %v", call.Name, call.Type.In(1), method.Type.In(1))
		}
	}
}
