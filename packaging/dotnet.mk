# The NuGet package, which carries the library for this machine's CPU.

DIST_TARGETS += dist-dotnet
DOTNET_RUNTIME = linux-$(subst aarch64,arm64,$(subst x86_64,x64,$(shell uname -m)))

.PHONY: dist-dotnet
dist-dotnet: build
	mkdir -p "$(DIST)" "$(TARGET)/dotnet"
	strip -o "$(TARGET)/dotnet/libjitcore.so" "$(RELEASE)/libjitcore.so"
	packaging/dotnet/sdk pack bindings/dotnet/Jitcore --source "$(TARGET)/dotnet" --output "$(DIST)" \
	    -p:ArtifactsPath="$(TARGET)/dotnet" -p:Version=$(VERSION) \
	    -p:NativeLibrary="$(TARGET)/dotnet/libjitcore.so" -p:NativeRuntime=$(DOTNET_RUNTIME)

.PHONY: example-dotnet
example-dotnet: dist-dotnet
	packaging/dotnet/consume bindings/dotnet/WasmDiff "$(abspath $(DIST))" "$(TARGET)/dotnet-example"
	@. scripts/toolchain-paths; dotnet "$(TARGET)/dotnet-example/out/WasmDiff.dll"
