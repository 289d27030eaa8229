package gateway

import (
	"context"
	"errors"
	"io"

	"google.golang.org/grpc"
	"google.golang.org/grpc/metadata"
)

// onward returns the context for passing a call on, with its header.
func onward(call grpc.ServerStream) context.Context {
	header, _ := metadata.FromIncomingContext(call.Context())
	return metadata.NewOutgoingContext(call.Context(), header)
}

// forward treats every call as a two-way stream, which is how gRPC sends all calls.
func forward(call grpc.ServerStream, conn *grpc.ClientConn, method string) error {
	ctx, cancel := context.WithCancel(onward(call))
	defer cancel()
	passed, err := conn.NewStream(ctx, &grpc.StreamDesc{ClientStreams: true, ServerStreams: true}, method)
	if err != nil {
		return err
	}
	go func() {
		// A failure on either side also ends the replies, with its status.
		if pump(call, passed) == nil {
			_ = passed.CloseSend()
		}
	}()
	err = pump(passed, call)
	call.SetTrailer(passed.Trailer())
	return err
}

type stream interface {
	SendMsg(any) error
	RecvMsg(any) error
}

func pump(from, to stream) error {
	for {
		var message frame
		if err := from.RecvMsg(&message); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		if err := to.SendMsg(&message); err != nil {
			return err
		}
	}
}
