// Calls of the CPU's kernels for dense layers and features. Python has checked every size, and none is zero.
#pragma once

#include "problem.h"

namespace faultgraph {

// A batch of matrices. Strides count floats.
struct Matrix {
  const float* data;
  int64_t batch_stride, row_stride, column_stride;

  FG_SHARED Matrix of_batch(int64_t index) const {
    return {data + index * batch_stride, 0, row_stride, column_stride};
  }
  // The part whose first entry is this one.
  FG_SHARED Matrix at(int64_t row, int64_t column) const {
    return {data + row * row_stride + column * column_stride, 0, row_stride, column_stride};
  }
};

// result = left right, or += if it `adds`: [batch, rows, depth] times [batch, depth, columns].
struct Product {
  int64_t batch, rows, depth, columns;
  Matrix left, right;
  float* result;  // contiguous
  bool adds;
};

// The other arrays are contiguous. models/ops/fused.py has each layer's formula.
struct Norm {
  int64_t graphs, nodes, features;
  bool training, relu;
  const float *x, *weight, *bias;
  float* statistics;  // [2, features]: the mean and 1 / deviation, which the forward pass writes
};

struct Pool {
  int64_t graphs, nodes, size, features;
  const float *x, *scores;
  int64_t* kept;  // [graphs, size], which the forward pass writes
};

struct Attention {
  int64_t graphs, nodes, heads, width;
  double slope;
  const float *values, *sender, *receiver, *adjacency;
  float* shares;  // [graphs, heads, nodes + 2, nodes]: the softmax and both scores, from the forward pass
};

// Each takes the number of threads first. cpu/dense.cpp names the other arguments.
struct DenseKernels {
  void (*multiply)(int, Product);
  void (*normalize)(int, Norm, float*, float*, double, double, float*, float*);
  void (*normalize_backward)(int, Norm, const float*, const float*, float*, float*, float*);
  void (*pool)(int, Pool, const float*, float*, float*);
  void (*pool_backward)(int, Pool, const float*, float*, float*);
  void (*attend)(int, Attention, float*);
  void (*attend_backward)(int, Attention, const float*, float*, float*);
  void (*centre)(int, int64_t, int64_t, const float*, float*, float*, float*);
  void (*magnitudes)(int, int64_t, int64_t, const float*, float*);
  void (*powers)(int, int64_t, int64_t, bool, const float*, float*);
};

}  // namespace faultgraph
