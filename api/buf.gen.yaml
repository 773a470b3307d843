version: v2
plugins:
  - local: protoc-gen-go
    out: .
    opt: paths=source_relative
  - local: protoc-gen-go-grpc
    out: .
    opt: paths=source_relative
  - local: protoc-gen-go-vtproto
    out: .
    opt: paths=source_relative,features=marshal+unmarshal+size
managed:
  enabled: true
  override:
    - file_option: go_package
      value: github.com/takt/takt/api
