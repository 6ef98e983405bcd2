package event_test

import (
	"fmt"
	"log"
	"time"

	"github.com/sealpost/sealpost/event"
)

func ExampleEnvelope_parse() {
	body := []byte(`{"created":1790000000,"data":{"message":"Hello"},"id":"evt_1","livemode":false,"object":"event","type":"ping"}`)

	e, err := event.Kennmarq.Parse(body)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(e.ID, e.Type, e.Sandbox, string(e.Data))
	// Output: evt_1 ping true {"message":"Hello"}
}

func ExampleEnvelope_encode() {
	body, err := event.Standard.Encode(event.Event{
		Type: "invoice.paid",
		Time: time.Unix(1790000000, 0),
		Data: []byte(`{"id": "in_1", "total": 12.50}`),
	})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(string(body))
	// Output: {"type":"invoice.paid","timestamp":"2026-09-21T14:13:20Z","data":{"id":"in_1","total":12.50}}
}

func ExampleIDFormat_Derive() {
	ids := event.IDFormat{Prefix: "evt_", Alphabet: event.Hex, Length: 20}
	fmt.Println(ids.Derive("default", "acme", "order-42"))
	// Output: evt_efa7ce833179ec025064
}
