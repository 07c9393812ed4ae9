// Hands lamina's sparse derivatives to Ipopt. Nothing here is about quadrotors.
#include "optimize.h"

#include <IpIpoptApplication.hpp>
#include <IpTNLP.hpp>
#include <algorithm>
#include <iostream>

using namespace lamina;

namespace {

template <class T>
bool write(const Tensor& x, T* out) {
  std::ranges::copy(x.to_vector<T>(), out);
  return true;
}

Tensor read(const double* x, int size) { return tensor(std::vector<double>(x, x + size)); }

class Adapter final : public Ipopt::TNLP {
 public:
  Adapter(const Problem& problem, const Tensor& guess, std::optional<Tensor>& answer)
      : problem_(problem), guess_(guess), answer_(answer) {
    const auto lagrangian = [&](const Tensor& x, const Tensor& weight, const Tensor& multipliers) {
      return weight * problem.cost(x) + dot(multipliers, problem.constraints(x));
    };
    const auto jacobian = sparse_jacobian(problem.constraints, guess);
    const auto hessian = sparse_hessian(lagrangian, guess, tensor(1.0), problem.on_constraints.lower);
    std::cout << guess.numel() << " unknowns. The Jacobian takes " << jacobian.num_colors()
              << " colours, and the Hessian " << hessian.num_colors() << ".\n";
    jacobian_ = jacobian;
    hessian_ = hessian;
    jacobian_pattern_ = jacobian.pattern();
    hessian_pattern_ = hessian.pattern();
    lower_triangle_ = hessian_pattern_.columns <= hessian_pattern_.row_indices();
  }

  bool get_nlp_info(int& n, int& m, int& jacobian_entries, int& hessian_entries, IndexStyleEnum& style) override {
    n = static_cast<int>(guess_.numel());
    m = static_cast<int>(jacobian_pattern_.num_rows());
    jacobian_entries = static_cast<int>(jacobian_pattern_.columns.numel());
    hessian_entries = sum(lower_triangle_).item<int>();
    style = C_STYLE;
    return true;
  }

  bool get_bounds_info(int /*n*/, double* x_low, double* x_high, int /*m*/, double* g_low, double* g_high) override {
    return write(problem_.on_unknowns.lower, x_low) && write(problem_.on_unknowns.upper, x_high) &&
           write(problem_.on_constraints.lower, g_low) && write(problem_.on_constraints.upper, g_high);
  }

  bool get_starting_point(int /*n*/, bool /*wants_x*/, double* x, bool /*wants_z*/, double* /*z_low*/,
                          double* /*z_high*/, int /*m*/, bool /*wants_multipliers*/, double* /*multipliers*/) override {
    return write(guess_, x);
  }

  bool eval_f(int n, const double* x, bool /*is_new*/, double& cost) override {
    return write(problem_.cost(read(x, n)), &cost);
  }

  bool eval_grad_f(int n, const double* x, bool /*is_new*/, double* gradient) override {
    return write(grad(problem_.cost)(read(x, n)), gradient);
  }

  bool eval_g(int n, const double* x, bool /*is_new*/, int /*m*/, double* g) override {
    return write(problem_.constraints(read(x, n)), g);
  }

  bool eval_jac_g(int n, const double* x, bool /*is_new*/, int /*m*/, int /*entries*/, int* rows, int* columns,
                  double* values) override {
    if (values != nullptr) return write(jacobian_(read(x, n)).values, values);
    return write(jacobian_pattern_.row_indices(), rows) && write(jacobian_pattern_.columns, columns);
  }

  bool eval_h(int n, const double* x, bool /*is_new*/, double weight, int m, const double* multipliers,
              bool /*are_new*/, int /*entries*/, int* rows, int* columns, double* values) override {
    if (values != nullptr)
      return write(hessian_(read(x, n), tensor(weight), read(multipliers, m)).values[lower_triangle_], values);
    return write(hessian_pattern_.row_indices()[lower_triangle_], rows) &&
           write(hessian_pattern_.columns[lower_triangle_], columns);
  }

  void finalize_solution(Ipopt::SolverReturn status, int n, const double* x, const double* /*z_low*/,
                         const double* /*z_high*/, int /*m*/, const double* /*g*/, const double* /*multipliers*/,
                         double /*cost*/, const Ipopt::IpoptData* /*data*/,
                         Ipopt::IpoptCalculatedQuantities* /*quantities*/) override {
    if (status == Ipopt::SUCCESS) answer_ = read(x, n);
  }

 private:
  const Problem& problem_;
  Tensor guess_;
  std::optional<Tensor>& answer_;
  std::function<SparseMatrix(const Tensor&)> jacobian_;
  std::function<SparseMatrix(const Tensor&, const Tensor&, const Tensor&)> hessian_;
  SparseMatrix jacobian_pattern_, hessian_pattern_;
  Tensor lower_triangle_;  // Ipopt takes only this half of the Hessian.
};

}  // namespace

std::optional<Tensor> optimize(const Problem& problem, const Tensor& guess) {
  std::optional<Tensor> answer;
  const Ipopt::SmartPtr<Ipopt::IpoptApplication> ipopt = IpoptApplicationFactory();
  ipopt->Options()->SetIntegerValue("print_level", 0);
  if (ipopt->Initialize("") == Ipopt::Solve_Succeeded) ipopt->OptimizeTNLP(new Adapter(problem, guess, answer));
  return answer;
}
