version: v2
plugins:
  - local: [go, tool, -modfile=../tools/go.mod, protoc-gen-go]
    out: .
    opt: paths=source_relative
  - local: [go, tool, -modfile=../tools/go.mod, protoc-gen-go-grpc]
    out: .
    opt: paths=source_relative
  - local: [go, tool, -modfile=../tools/go.mod, protoc-gen-go-vtproto]
    out: .
    opt: paths=source_relative,features=marshal+unmarshal+size
managed:
  enabled: true
  override:
    - file_option: go_package
      value: github.com/takt/takt/api
