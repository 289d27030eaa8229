package script

import (
	"context"
	"encoding/json"
	"errors"

	"github.com/hashicorp/go-hclog"
	"github.com/hashicorp/go-plugin"
	"github.com/hashicorp/terraform-plugin-go/tfprotov5"
	"github.com/hashicorp/terraform-plugin-go/tftypes"
	"google.golang.org/grpc"
)

// Field numbers in version 5 of Terraform's plugin protocol.
const (
	responseSchema                                     = 1
	schemaBlock                                        = 2
	blockAttribute                                     = 2
	attributeName, attributeType                       = 1, 2
	attributeRequired, attributeOptional               = 4, 5
	requestConfig                                      = 1
	valueMsgPack, valueJSON                            = 1, 2
	responseOutput, responseDiagnostic                 = 1, 2
	diagnosticError, diagnosticSummary, diagnosticText = 1, 2, 3
)

const (
	cookieName     = "TF_PLUGIN_MAGIC_COOKIE"
	cookieValue    = "d602bf8f470bc67ca7faa0386276bbdd4330efaf76d1a219cb4d6991ca9872b2"
	maxMessageSize = 256 << 20
)

// ServeLocalExec serves the local-exec provisioner until Terraform ends it.
func ServeLocalExec(encoded json.RawMessage) error {
	settings, err := decodeSettings(encoded)
	if err != nil {
		return err
	}
	stopped, stop := context.WithCancel(context.Background())
	defer stop()
	plugin.Serve(&plugin.ServeConfig{
		HandshakeConfig:  plugin.HandshakeConfig{MagicCookieKey: cookieName, MagicCookieValue: cookieValue},
		VersionedPlugins: map[int]plugin.PluginSet{5: {"provisioner": &provisioner{settings: settings, stopped: stopped, stop: stop}}},
		GRPCServer: func(options []grpc.ServerOption) *grpc.Server {
			return grpc.NewServer(append(options, grpc.MaxRecvMsgSize(maxMessageSize))...)
		},
		Logger: hclog.NewNullLogger(),
	})
	return nil
}

type provisioner struct {
	plugin.NetRPCUnsupportedPlugin
	settings Settings
	// stopped ends when Terraform asks for every command to be stopped.
	stopped context.Context
	stop    context.CancelFunc
}

func localExecSchema() *tfprotov5.Schema {
	return &tfprotov5.Schema{Block: &tfprotov5.SchemaBlock{Attributes: []*tfprotov5.SchemaAttribute{
		{Name: "command", Type: tftypes.String, Required: true},
		{Name: "environment", Type: tftypes.Map{ElementType: tftypes.String}},
		{Name: "interpreter", Type: tftypes.List{ElementType: tftypes.String}},
		{Name: "quiet", Type: tftypes.Bool},
		{Name: "working_dir", Type: tftypes.String},
	}}}
}

// GRPCClient is for the side that starts a plugin, which is Terraform's.
func (*provisioner) GRPCClient(context.Context, *plugin.GRPCBroker, *grpc.ClientConn) (any, error) {
	return nil, errors.ErrUnsupported
}

func (p *provisioner) GRPCServer(_ *plugin.GRPCBroker, server *grpc.Server) error {
	schema, err := encodeSchema(localExecSchema())
	if err != nil {
		return err
	}
	server.RegisterService(&grpc.ServiceDesc{
		ServiceName: "tfplugin5.Provisioner",
		Methods: []grpc.MethodDesc{
			method("GetSchema", func() message { return message{}.with(responseSchema, schema) }),
			method("ValidateProvisionerConfig", func() message { return nil }), // the schema is the only check
			method("Stop", func() message { p.stop(); return nil }),
		},
		Streams: []grpc.StreamDesc{{StreamName: "ProvisionResource", ServerStreams: true, Handler: p.provision}},
	}, nil)
	return nil
}

func method(name string, respond func() message) grpc.MethodDesc {
	return grpc.MethodDesc{
		MethodName: name,
		Handler: func(_ any, _ context.Context, decode func(any) error, _ grpc.UnaryServerInterceptor) (any, error) {
			if _, err := receive(decode); err != nil {
				return nil, err
			}
			return respond().carrier(), nil
		},
	}
}

func encodeSchema(schema *tfprotov5.Schema) (message, error) {
	var block message
	for _, attribute := range schema.Block.Attributes {
		encodedType, err := json.Marshal(attribute.Type)
		if err != nil {
			return nil, err
		}
		encoded := message{}.withText(attributeName, attribute.Name).with(attributeType, encodedType)
		if attribute.Required {
			encoded = encoded.withOne(attributeRequired)
		} else {
			encoded = encoded.withOne(attributeOptional)
		}
		block = block.with(blockAttribute, encoded)
	}
	return message{}.with(schemaBlock, block), nil
}

func (p *provisioner) provision(_ any, stream grpc.ServerStream) error {
	request, err := receive(stream.RecvMsg)
	if err != nil {
		return err
	}
	encoded := request.field(requestConfig)
	arguments, err := decodeConfig(&tfprotov5.DynamicValue{MsgPack: encoded.field(valueMsgPack), JSON: encoded.field(valueJSON)}, localExecSchema())
	if err != nil {
		return err
	}
	ctx, cancel := context.WithCancel(stream.Context())
	defer cancel()
	defer context.AfterFunc(p.stopped, cancel)()

	summary, detail := runLocalExec(ctx, p.settings, arguments, func(line string) {
		_ = stream.SendMsg(message{}.withText(responseOutput, line).carrier()) // a broken stream ends ctx
	})
	if summary == "" {
		return nil
	}
	diagnostic := message{}.withOne(diagnosticError).withText(diagnosticSummary, summary).withText(diagnosticText, detail)
	return stream.SendMsg(message{}.with(responseDiagnostic, diagnostic).carrier())
}
