// Armadillo's Gaussian mixtures, for soft_peers.py.
// Arguments: covariance, input, output, rows, dimensions, k, steps, seed.
#include <armadillo>
#include <fstream>
#include <string>
#include <type_traits>

template <class Model>
int run(char** arguments) {
  constexpr bool kFull = std::is_same_v<Model, arma::gmm_full>;
  const auto number = [&](int at) { return std::stoul(arguments[at]); };
  const size_t dimensions = number(5), k = number(6), steps = number(7);
  arma::arma_rng::set_seed(number(8));
  arma::mat points(dimensions, number(4)), centers(dimensions, k);
  arma::rowvec priors(k);
  arma::cube covariances(dimensions, dimensions, k);
  std::ifstream input(arguments[2], std::ios::binary);
  const auto read = [&](auto& to) { input.read(reinterpret_cast<char*>(to.memptr()), 8 * to.n_elem); };
  read(points);

  Model model;
  if (steps > 0) {
    read(priors), read(centers), read(covariances);
    if constexpr (kFull) {
      model.set_params(centers, covariances, priors);
    } else {
      arma::mat variances(dimensions, k);
      for (size_t c = 0; c < k; ++c) variances.col(c) = covariances.slice(c).diag();
      model.set_params(centers, variances, priors);
    }
  }
  arma::wall_clock clock;
  clock.tic();
  // It has no defaults; those without a start are from its documentation's example.
  const bool learned =
      steps > 0 ? model.learn(points, k, arma::eucl_dist, arma::keep_existing, 0, steps, 1e-10, false)
                : model.learn(points, k, arma::maha_dist, arma::random_subset, 10, 5, 1e-10, false);
  const arma::vec seconds{clock.toc()};

  if constexpr (kFull) {
    covariances = model.fcovs;
  } else {
    for (size_t c = 0; c < k; ++c) covariances.slice(c) = arma::diagmat(model.dcovs.col(c));
  }
  std::ofstream output(arguments[3], std::ios::binary);
  const auto write = [&](const auto& from) {
    output.write(reinterpret_cast<const char*>(from.memptr()), 8 * from.n_elem);
  };
  write(seconds), write(model.hefts), write(model.means), write(covariances);
  return learned ? 0 : 1;
}

int main(int, char** arguments) {
  return std::string(arguments[1]) == "full" ? run<arma::gmm_full>(arguments)
                                             : run<arma::gmm_diag>(arguments);
}
