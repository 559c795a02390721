#pragma once

#include <span>
#include <string>
#include <vector>

#include "tensor/tensor.hpp"

// Whole tensors in memory, for work that cannot be done block by block.
namespace traindiff::compare {

using Values = std::vector<double>;

// Row-major, with two numbers for a complex element.
Values read_values(const Tensor& tensor);

// The floating-point types of 16 bits or more, and the complex types made of them.
bool is_encodable(DType dtype);

// Rounded to the nearest.
std::string encoded(DType dtype, std::span<const double> values);

Tensor tensor_in_memory(std::string name, DType dtype, Shape shape, std::span<const double> values);

// The distance from 1 to the next number of the type; 0 for integers.
double epsilon_of(DType dtype);

double dot(std::span<const double> a, std::span<const double> b);
double norm(std::span<const double> values);
double distance(std::span<const double> a, std::span<const double> b);
bool is_constant(std::span<const double> values);

// The distance as a share of the norm of `a`; 0 if both are zero.
double relative_distance(std::span<const double> a, std::span<const double> b);

// `left` - `right`.
Values minus(Values left, std::span<const double> right);

}  // namespace traindiff::compare
