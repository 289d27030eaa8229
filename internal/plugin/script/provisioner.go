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
	"google.golang.org/protobuf/types/known/emptypb"

	"github.com/tfsafe/tfsafe/internal/terraform/wire"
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
			method("GetSchema", func() wire.Message { return wire.Message{}.With(responseSchema, schema) }),
			method("ValidateProvisionerConfig", func() wire.Message { return nil }), // the schema is the only check
			method("Stop", func() wire.Message { p.stop(); return nil }),
		},
		Streams: []grpc.StreamDesc{{StreamName: "ProvisionResource", ServerStreams: true, Handler: p.provision}},
	}, nil)
	return nil
}

func method(name string, respond func() wire.Message) grpc.MethodDesc {
	return grpc.MethodDesc{
		MethodName: name,
		Handler: func(_ any, _ context.Context, decode func(any) error, _ grpc.UnaryServerInterceptor) (any, error) {
			if _, err := receive(decode); err != nil {
				return nil, err
			}
			return carrier(respond()), nil
		},
	}
}

func encodeSchema(schema *tfprotov5.Schema) (wire.Message, error) {
	var block wire.Message
	for _, attribute := range schema.Block.Attributes {
		encodedType, err := json.Marshal(attribute.Type)
		if err != nil {
			return nil, err
		}
		encoded := wire.Message{}.WithText(attributeName, attribute.Name).With(attributeType, encodedType)
		if attribute.Required {
			encoded = encoded.WithNumber(attributeRequired, 1)
		} else {
			encoded = encoded.WithNumber(attributeOptional, 1)
		}
		block = block.With(blockAttribute, encoded)
	}
	return wire.Message{}.With(schemaBlock, block), nil
}

func (p *provisioner) provision(_ any, stream grpc.ServerStream) error {
	request, err := receive(stream.RecvMsg)
	if err != nil {
		return err
	}
	encoded := request.Get(requestConfig)
	arguments, err := decodeConfig(&tfprotov5.DynamicValue{MsgPack: encoded.Get(valueMsgPack), JSON: encoded.Get(valueJSON)}, localExecSchema())
	if err != nil {
		return err
	}
	ctx, cancel := context.WithCancel(stream.Context())
	defer cancel()
	defer context.AfterFunc(p.stopped, cancel)()

	summary, detail := runLocalExec(ctx, p.settings, arguments, func(line string) {
		_ = stream.SendMsg(carrier(wire.Message{}.WithText(responseOutput, line))) // a broken stream ends ctx
	})
	if summary == "" {
		return nil
	}
	diagnostic := wire.Message{}.WithNumber(diagnosticError, 1).WithText(diagnosticSummary, summary).WithText(diagnosticText, detail)
	return stream.SendMsg(carrier(wire.Message{}.With(responseDiagnostic, diagnostic)))
}

// carrier wraps a message for gRPC. The provisioner protocol is too small to need generated
// code, so a message travels as the unknown fields of an empty one.
func carrier(message wire.Message) *emptypb.Empty {
	empty := new(emptypb.Empty)
	empty.ProtoReflect().SetUnknown([]byte(message))
	return empty
}

func receive(decode func(any) error) (wire.Message, error) {
	empty := new(emptypb.Empty)
	err := decode(empty)
	return wire.Message(empty.ProtoReflect().GetUnknown()), err
}
