#pragma once

#include <lamina/lamina.h>

namespace lamina::test {

/// It has a table, a wide matrix, a thin one and a vector.
struct Classifier {
  Tensor table, hidden, head, bias;
  LAMINA_FIELDS(table, hidden, head, bias);
};

struct Texts {
  Tensor tokens, label;
  LAMINA_FIELDS(tokens, label);
};

inline Classifier random_classifier(DType dtype = kFloat64) {
  return {randn({50, 40}, dtype), randn({48, 40}, dtype) / 6, randn({3, 48}, dtype) / 7, randn({3}, dtype)};
}

inline Texts random_texts(int64_t count) { return {randint(0, 50, {count, 4}), randint(0, 3, {count})}; }

inline Tensor scores_of(const Classifier& c, const Texts& text) {
  return linear(mean(tanh(linear(embedding(text.tokens, c.table), c.hidden)), 0), c.head, c.bias);
}

inline Tensor text_loss(const Classifier& c, const Texts& text) {
  return cross_entropy(scores_of(c, text), text.label);
}

/// A row for each example, by a loop.
inline Tensor stored_gradients(const Classifier& c, const Texts& texts) {
  std::vector<Tensor> rows;
  for (const Texts& text : tree_unstack(texts)) rows.push_back(ravel(grad(text_loss)(c, text)).first);
  return stack(rows);
}

inline Tensor gram(const Tensor& a, const Tensor& b) { return matmul(a, transpose(b, 0, 1)); }

}  // namespace lamina::test
