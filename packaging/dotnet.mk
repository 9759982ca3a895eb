# The NuGet package. There is one, and it carries the library for each of $(CPUS).

DIST_TARGETS += dist-dotnet
dotnet_library = $(if $(filter $1,$(CPUS)),$(STAGE)/$1/libjitcore.so)

.PHONY: dist-dotnet
dist-dotnet: $(CPUS:%=dist-build-%)
	mkdir -p "$(DIST)" "$(TARGET)/dotnet"
	packaging/dotnet/sdk pack bindings/dotnet/Jitcore --source "$(TARGET)/dotnet" --output "$(DIST)" \
	    -p:ArtifactsPath="$(TARGET)/dotnet" -p:Version=$(VERSION) \
	    -p:X64Library="$(call dotnet_library,x86_64)" -p:Arm64Library="$(call dotnet_library,aarch64)" \
	    -p:Glibc=$$(cd "$(STAGE)" && sort --version-sort $(CPUS:=/glibc) | tail -n 1)

.PHONY: example-dotnet
example-dotnet: dist-dotnet
	packaging/dotnet/consume bindings/dotnet/WasmDiff "$(abspath $(DIST))" "$(TARGET)/dotnet-example"
	@. scripts/toolchain-paths; dotnet "$(TARGET)/dotnet-example/out/WasmDiff.dll"
