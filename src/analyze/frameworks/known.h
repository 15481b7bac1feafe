// The frameworks, for framework.cpp to list. Everything else asks through framework.h.
#pragma once

#include <initializer_list>
#include <string>
#include <string_view>

#include "analyze/frameworks/framework.h"

namespace memwhy {

const Runtime& dotnet_runtime();
const Runtime& native_runtime();
const Runtime& python_runtime();
const Framework& arrow_framework();
const Framework& ipython_framework();
const Framework& jax_framework();
const Framework& keras_framework();
const Framework& numpy_framework();
const Framework& pandas_framework();
const Framework& polars_framework();
const Framework& pytorch_framework();
const Framework& ray_framework();
const Framework& tensorflow_framework();
const Framework& torchsharp_framework();

// What several of them need.

inline constexpr std::string_view kEnlargesTensorFlowsPool = "::BFCAllocator::Extend";

bool has_any(std::string_view text, std::initializer_list<std::string_view> parts);

// Whether the name of a function on the stack has one of these parts.
bool is_under(const Evidence& evidence, StackId stack,
              std::initializer_list<std::string_view> parts);

// Whether most of a held leak's bytes are reached through objects of this type.
bool is_mostly_in(const Leak& leak, std::string_view type);

// Advice for views: ("array", ".copy()").
std::string copy_into_one(std::string_view noun, std::string_view copy_method);

}  // namespace memwhy
