/* The lines and settings for fine-tuning, with PEFT 0.22, bitsandbytes 0.51 and Transformers 5.27.
 * They set up what core/training.c has sized. */
#pragma once

#define TUNING_JSON                                                                                \
    "$if_lora<, \"lora_rank\": $rank$>$if_packed<, \"quantized_base\": true$>"                     \
    "$if_narrow_base<, \"frozen_dtype\": \"$dtype\"$>"                                             \
    "$if_checkpoints<, \"gradient_checkpointing\": true$>"

#define LOAD_IN_NF4(device)                                                                        \
    "import transformers as hf  # model_path is the model's folder, or its name on the hub.\n"     \
    "kind = getattr(hf, hf.AutoConfig.from_pretrained(model_path).architectures[0])\n"             \
    "nf4 = hf.BitsAndBytesConfig(load_in_4bit=True, bnb_4bit_quant_type=\"nf4\",\n"                \
    "    bnb_4bit_use_double_quant=True, bnb_4bit_compute_dtype=torch.$dtype)\n"                   \
    "model = kind.from_pretrained(model_path, quantization_config=nf4, device_map=\"" device       \
    "\")\n"

/* Transformers checkpoints only in training mode, and from_pretrained leaves that off. */
#define CHECKPOINT                                                                                 \
    "$if_pretrained<model.train().gradient_checkpointing_enable({\"use_reentrant\": False})$>"     \
    "$unless_pretrained<# Each of the model's blocks must run under torch.utils.checkpoint.$>\n"

/* With "all-linear", PEFT would adapt the experts too, through a second copy of their weights. */
#define ADD_ADAPTERS                                                                               \
    "from peft import LoraConfig, get_peft_model\n"                                                \
    "$if_experts<names = [name for name, it in model.named_modules() if isinstance(it, "           \
    "torch.nn.Linear)\n"                                                                           \
    "    and \".experts.\" not in name and it is not model.get_output_embeddings()]\n$>"           \
    "model = get_peft_model(model, LoraConfig(r=$rank, target_modules=$if_experts<names$>"         \
    "$unless_experts<\"all-linear\"$>))\n"

/* A cast of the whole model would round the trained weights, and buffers such as RoPE's. */
#define CAST_FROZEN                                                                                \
    "for p in filter(torch.is_floating_point, model.parameters()):\n"                              \
    "    p.data = p.data.to($unless_fp32<torch.float32 if p.requires_grad else $>torch.$dtype)\n"

#define TUNING_LINES(device)                                                                       \
    "$if_quantizes<" LOAD_IN_NF4(device) "$>$if_checkpoints<" CHECKPOINT                           \
                                         "$>$if_lora<" ADD_ADAPTERS                                \
                                         "$>$if_narrow_base<" CAST_FROZEN "$>"
