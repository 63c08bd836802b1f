// Runs the OpenTelemetry collector's OTLP receiver on the address that it is given, until its input
// ends. It prints "ready", and then each request that the receiver hands on, as a line of OTLP's JSON.
package main

import (
	"context"
	"fmt"
	"io"
	"log"
	"os"

	"go.opentelemetry.io/collector/component"
	"go.opentelemetry.io/collector/consumer/xconsumer"
	"go.opentelemetry.io/collector/pdata/pcommon"
	"go.opentelemetry.io/collector/pdata/pprofile"
	"go.opentelemetry.io/collector/receiver"
	"go.opentelemetry.io/collector/receiver/otlpreceiver"
	"go.opentelemetry.io/collector/receiver/xreceiver"
	metrics "go.opentelemetry.io/otel/metric/noop"
	traces "go.opentelemetry.io/otel/trace/noop"
	"go.uber.org/zap"
)

type emptyHost struct{}

func (emptyHost) GetExtensions() map[component.ID]component.Component { return nil }

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

func show(_ context.Context, profiles pprofile.Profiles) error {
	// Batching merges requests, which follows every index into the dictionary.
	batch := pprofile.NewProfiles()
	profiles.CopyTo(batch)
	check(batch.MergeTo(pprofile.NewProfiles()))

	text, err := (&pprofile.JSONMarshaler{}).MarshalProfiles(profiles)
	check(err)
	_, err = fmt.Printf("%s\n", text)
	return err
}

func main() {
	factory := otlpreceiver.NewFactory().(xreceiver.Factory)
	config := factory.CreateDefaultConfig().(*otlpreceiver.Config)
	config.Protocols.HTTP.GetOrInsertDefault().ServerConfig.NetAddr.Endpoint = os.Args[1]
	settings := receiver.Settings{
		ID: component.NewID(factory.Type()),
		TelemetrySettings: component.TelemetrySettings{
			Logger:         zap.NewNop(),
			TracerProvider: traces.NewTracerProvider(),
			MeterProvider:  metrics.NewMeterProvider(),
			Resource:       pcommon.NewResource(),
		},
	}
	next, err := xconsumer.NewProfiles(show)
	check(err)
	background := context.Background()
	server, err := factory.CreateProfiles(background, settings, config, next)
	check(err)
	check(server.Start(background, emptyHost{}))
	fmt.Println("ready")
	_, err = io.Copy(io.Discard, os.Stdin)
	check(err)
	check(server.Shutdown(background))
}
