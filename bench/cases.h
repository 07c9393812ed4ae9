#pragma once

namespace bench {

void add_classifier_cases();
void add_full_size_cases();
void add_recipe_cases();
void add_scaling_cases();
void add_science_cases();
void add_dynamics_cases();
void add_cliff_cases();
void add_growth_cases();
void add_layer_cases();
void add_overhead_cases();
void add_spectral_cases();
void add_update_cases();

}  // namespace bench
