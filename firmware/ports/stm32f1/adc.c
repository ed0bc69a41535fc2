#include "ports/stm32f1/port.h"

#define ENABLED (ADC1_CR2_ADON | ADC1_CR2_EXTTRIG | ADC1_CR2_EXTSEL(7)) /* started by software */
#define LONGEST_SAMPLING 0x3FFFFFFFu /* 239.5 cycles on every channel, for sources of high impedance */
#define GIVE_UP_US 1000u

static bool await(volatile uint32_t *reg, uint32_t bit, bool set)
{
    const uint16_t start = hal_micros();

    while (((*reg & bit) != 0) != set) {
        if ((uint16_t)(hal_micros() - start) > GIVE_UP_US) {
            return false;
        }
    }
    return true;
}

void hal_adc_init(uint8_t channel)
{
    pin_configure((uint8_t)(channel < 8u ? channel : channel + 8u), PIN_ANALOG);
    if (!(RCC_APB2ENR & RCC_APB2ENR_ADC1EN)) {
        RCC_APB2ENR |= RCC_APB2ENR_ADC1EN;
        ADC1_SMPR2 = LONGEST_SAMPLING;
        ADC1_CR2 = ENABLED;
        hal_wait_since(hal_micros(), 10);
        ADC1_CR2 = ENABLED | ADC1_CR2_CAL;
        await(&ADC1_CR2, ADC1_CR2_CAL, false);
    }
}

bool hal_adc_sample(uint8_t channel, uint16_t *counts)
{
    ADC1_SQR3 = ADC1_SQR3_SQ1(channel);
    ADC1_SR = 0;
    ADC1_CR2 = ENABLED | ADC1_CR2_SWSTART;
    if (!await(&ADC1_SR, ADC1_SR_EOC, true)) {
        return false;
    }
    *counts = (uint16_t)(ADC1_DR & HAL_ADC_FULL_SCALE);
    return true;
}
