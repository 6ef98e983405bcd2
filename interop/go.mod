module github.com/sealpost/sealpost/interop

go 1.26.0

require github.com/sealpost/sealpost v0.0.0

replace github.com/sealpost/sealpost => ../
