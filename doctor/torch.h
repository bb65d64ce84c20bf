/* PyTorch's wheels and settings, and the compilers that come with it. */
#ifndef DOCTOR_TORCH_H
#define DOCTOR_TORCH_H

#include "doctor/exam.h"

#define TORCH_FROM(index) "pip install torch --index-url https://download.pytorch.org/whl/" index
#define JETSON_BUILD "install NVIDIA's own build for your JetPack"
#define NEWER_THAN_FACTS "the chip is not among those known in " FACTS_DATE

/* For a wheel that was chosen without knowing the driver's version of CUDA. */
void note_least_driver(struct exam *exam, struct finding *finding, int version);

/* Adds the wheel and the settings to what the runtime table says of the way. */
void torch_refine(struct exam *exam, const struct way *way, struct finding *finding);
/* For Intel's GPUs, which it reaches through an API that is not probed. */
void torch_judge_xpu(struct exam *exam, struct finding *finding);

/* Each follows from PyTorch's own finding. */
struct finding judge_triton(struct exam *exam, const struct finding *torch);
struct finding judge_torch_compile(struct exam *exam, const struct finding *torch);

#endif
