/* c++ rank.cpp $(pkg-config --cflags --libs accel-probe) && ./a.out model.onnx */
#include <accel_probe.h>

#include <iomanip>
#include <iostream>
#include <memory>

int main(int argc, char **argv)
{
    accel_model model{};
    model.path = argc > 1 ? argv[1] : "@resnet50";
    accel_ranking *made = nullptr;
    accel_error error{};
    const int status = accel_select(&model, 1, nullptr, &made, &error);
    const std::unique_ptr<accel_ranking, void (*)(accel_ranking *)> ranking(made,
                                                                            accel_ranking_free);
    if (status != ACCEL_OK) {
        std::cerr << error.message << '\n';
        return status;
    }

    /* The fastest comes first, and may need a converted model. */
    accel_choice each{};
    each.size = sizeof each;
    for (size_t i = 0; accel_ranking_at(ranking.get(), i, &each) == ACCEL_OK; i++)
        std::cout << each.device << ' ' << accel_api_name(each.api) << ' '
                  << accel_precision_name(each.precision) << ": " << std::fixed
                  << std::setprecision(2) << each.latency_ms << " ms, conversion "
                  << accel_conversion_name(each.conversion) << '\n';
}
