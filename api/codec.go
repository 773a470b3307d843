package api

import (
	"google.golang.org/grpc/encoding"
	"google.golang.org/grpc/encoding/proto"
	"google.golang.org/grpc/mem"
)

// Codec is gRPC's protobuf codec, sped up for this package's messages by their
// generated methods.
type Codec struct{}

type generated interface {
	MarshalVT() ([]byte, error)
	UnmarshalVT([]byte) error
}

// Name implements [encoding.CodecV2].
func (Codec) Name() string { return proto.Name }

// Marshal implements [encoding.CodecV2].
func (Codec) Marshal(v any) (mem.BufferSlice, error) {
	m, ok := v.(generated)
	if !ok {
		return encoding.GetCodecV2(proto.Name).Marshal(v)
	}
	data, err := m.MarshalVT()
	return mem.BufferSlice{mem.SliceBuffer(data)}, err
}

// Unmarshal implements [encoding.CodecV2].
func (Codec) Unmarshal(data mem.BufferSlice, v any) error {
	m, ok := v.(generated)
	if !ok {
		return encoding.GetCodecV2(proto.Name).Unmarshal(data, v)
	}
	buffer := data.MaterializeToBuffer(mem.DefaultBufferPool())
	defer buffer.Free()
	return m.UnmarshalVT(buffer.ReadOnlyData())
}

// Chunks yields batch in pieces that each fit in one gRPC message.
func Chunks[M interface{ SizeVT() int }](batch []M) func(yield func([]M) bool) {
	return func(yield func([]M) bool) {
		start, size := 0, 0
		for i, m := range batch {
			if size += m.SizeVT(); size >= chunkBytes || i == len(batch)-1 {
				if !yield(batch[start : i+1]) {
					return
				}
				start, size = i+1, 0
			}
		}
	}
}
