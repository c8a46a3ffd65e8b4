// The part of LLVM's C API that we call. It is the same in every version from 16 on.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string>

namespace cubist::backends::cpu {

/// Any of LLVM's opaque handles.
using Handle = struct LlvmObject*;

/// How the linker asks for memory: the callbacks of an MCJIT-like memory manager, in the order that LLVM takes them.
using CreateContext = void*(void* owner);
using NotifyTerminating = void(void* owner);
using AllocateCode = std::byte*(void* context, std::uintptr_t size, unsigned alignment, unsigned, const char*);
using AllocateData = std::byte*(void* context, std::uintptr_t size, unsigned alignment, unsigned, const char*, int);
using FinalizeMemory = int(void* context, char** message);
using DestroyContext = void(void* context);
using CreateLinker = Handle(void* owner, Handle session, const char* triple);

// clang-format off
#define CUBIST_LLVM_FUNCTIONS(F)                                                                                       \
  F(GetVersion, void, unsigned*, unsigned*, unsigned*)                                                                 \
  F(InitializeX86TargetInfo, void)                                                                                     \
  F(InitializeX86Target, void)                                                                                         \
  F(InitializeX86TargetMC, void)                                                                                       \
  F(InitializeX86AsmPrinter, void)                                                                                     \
  F(DisposeMessage, void, char*)                                                                                       \
  F(GetErrorMessage, char*, Handle error)                                                                              \
  F(DisposeErrorMessage, void, char*)                                                                                  \
  F(ConsumeError, void, Handle error)                                                                                  \
  F(GetTargetFromTriple, int, const char* triple, Handle* target, char** message)                                      \
  F(CreateTargetMachine, Handle, Handle target, const char* triple, const char* cpu, const char* features, int level,  \
    int relocation, int code_model)                                                                                    \
  F(ContextCreate, Handle)                                                                                             \
  F(ContextDispose, void, Handle context)                                                                              \
  F(CreateMemoryBufferWithMemoryRange, Handle, const char* text, std::size_t size, const char* name, int terminated)   \
  F(GetBufferStart, const char*, Handle buffer)                                                                        \
  F(CreateMemoryBufferWithMemoryRangeCopy, Handle, const char* bytes, std::size_t size, const char* name)              \
  F(DisposeMemoryBuffer, void, Handle buffer)                                                                          \
  F(GetBufferSize, std::size_t, Handle buffer)                                                                         \
  F(ParseIRInContext, int, Handle context, Handle buffer, Handle* module, char** message)                              \
  F(VerifyModule, int, Handle module, int action, char** message)                                                      \
  F(GetNamedFunction, Handle, Handle module, const char* name)                                                         \
  F(SetValueName2, void, Handle value, const char* name, std::size_t size)                                             \
  F(CreatePassBuilderOptions, Handle)                                                                                  \
  F(RunPasses, Handle, Handle module, const char* passes, Handle machine, Handle options)                              \
  F(TargetMachineEmitToMemoryBuffer, int, Handle machine, Handle module, int kind, char** message, Handle* buffer)     \
  F(OrcCreateLLJITBuilder, Handle)                                                                                     \
  F(OrcLLJITBuilderSetObjectLinkingLayerCreator, void, Handle builder, CreateLinker*, void* owner)                     \
  F(OrcCreateRTDyldObjectLinkingLayerWithMCJITMemoryManagerLikeCallbacks, Handle, Handle session, void* owner,         \
    CreateContext*, NotifyTerminating*, AllocateCode*, AllocateData*, FinalizeMemory*, DestroyContext*)                \
  F(CreatePerfJITEventListener, Handle)                                                                                \
  F(OrcRTDyldObjectLinkingLayerRegisterJITEventListener, void, Handle linker, Handle listener)                         \
  F(OrcCreateLLJIT, Handle, Handle* jit, Handle builder)                                                               \
  F(OrcLLJITGetMainJITDylib, Handle, Handle jit)                                                                       \
  F(OrcCreateDynamicLibrarySearchGeneratorForProcess, Handle, Handle* generator, char prefix, void* filter, void*)     \
  F(OrcJITDylibAddGenerator, void, Handle library, Handle generator)                                                   \
  F(OrcJITDylibCreateResourceTracker, Handle, Handle library)                                                          \
  F(OrcResourceTrackerRemove, Handle, Handle tracker)                                                                  \
  F(OrcReleaseResourceTracker, void, Handle tracker)                                                                   \
  F(OrcLLJITAddObjectFileWithRT, Handle, Handle jit, Handle tracker, Handle object)                                    \
  F(OrcLLJITLookup, Handle, Handle jit, std::uint64_t* address, const char* name)
// clang-format on

// The enumerators that we pass.
inline constexpr int code_generation_default = 2;
inline constexpr int relocation_position_independent = 2;
inline constexpr int code_model_small = 3;
inline constexpr int object_file = 1;
inline constexpr int verifier_returns_status = 2;

/// Each member is the C function of that name, less its `LLVM` prefix.
struct LlvmApi {
  /// Loads the library that CUBIST_LLVM names, or else the newest installed. Throws a DeviceError that says what to
  /// install.
  LlvmApi();

#define CUBIST_DECLARE(name, Result, ...) Result (*name)(__VA_ARGS__) = nullptr;
  CUBIST_LLVM_FUNCTIONS(CUBIST_DECLARE)
#undef CUBIST_DECLARE

  /// Such as "19.1.7".
  std::string version() const;
  /// Both throw a DeviceError with LLVM's message if the call failed.
  void check(const char* doing, Handle error) const;
  void check(const char* doing, int failed, char*& message) const;
};

}  // namespace cubist::backends::cpu
