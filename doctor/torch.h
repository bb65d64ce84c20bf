/* PyTorch's wheels and settings, and the compilers that come with it. */
#ifndef DOCTOR_TORCH_H
#define DOCTOR_TORCH_H

#include "doctor/context.h"

#define TORCH_FROM(index) "pip install torch --index-url https://download.pytorch.org/whl/" index
#define JETSON_BUILD "install NVIDIA's own build for your JetPack"
#define NEWER_THAN_FACTS "the chip is not among those known in " FACTS_DATE

/* For a wheel that was chosen without knowing the driver's version of CUDA. */
void torch_note_least_driver(struct doctor *doctor, struct finding *finding, int version);

/* Adds the wheel and the settings to what the runtime table says of the way. */
void torch_refine(struct doctor *doctor, const struct api_check *check, struct finding *finding);
/* For Intel's GPUs, which it reaches through an API that is not probed. */
void torch_check_xpu(struct doctor *doctor, struct finding *finding);

/* Each follows from PyTorch's own finding. */
struct finding torch_check_triton(struct doctor *doctor, const struct finding *torch);
struct finding torch_check_compile(struct doctor *doctor, const struct finding *torch);

#endif
