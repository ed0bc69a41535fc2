// ADC1 in single conversions. A fraction of a count shows as dither, so oversampling can find it.
namespace Antmicro.Renode.Peripherals.Calgen
{
    using System;

    public class Adc : Block
    {
        public Adc(Chip chip) : base(chip, "ADC1") { }

        public override bool Clocked => Bit(chip.Rcc.Apb2, 9);

        public override void Reset()
        {
            control = status = channel = 0;
            calibrated = false;
        }

        public override uint Read(long offset)
        {
            if(offset == 0x00) return status;
            if(offset == 0x08) return control;
            if(offset != 0x4C) return Unmodelled(offset);
            status = 0;
            return result;
        }

        public override void Write(long offset, uint value)
        {
            if(offset == 0x00) status &= value;
            else if(offset == 0x34) channel = value & 31;
            else if(offset == 0x08)
            {
                if((value & 0x400004) != 0 && !Bit(control, 0)) chip.Violation("the ADC was used before it was powered up");
                calibrated |= Bit(value, 2);
                control = value & ~0x40000Cu;
                if(Bit(value, 22)) Sample();
            }
            else if(offset != 0x10) Unmodelled(offset);
        }

        public readonly double[] Counts = new double[10];

        private void Sample()
        {
            if(!calibrated || (control >> 17 & 15) != 15) chip.Violation("the ADC is uncalibrated, or not set to start by software");
            else if(channel > 9 || chip.Pins.Mode((int)(channel < 8 ? channel : channel + 8)) != 0) chip.Violation($"the pin of ADC channel {channel} is not analog");
            else
            {
                var wanted = Math.Clamp(Counts[channel], 0, 4095) + carried[channel];
                result = (uint)Math.Clamp(Math.Round(wanted), 0, 4095);
                carried[channel] = wanted - result;
                status = 2;
            }
        }

        private uint control, status, channel, result;
        private bool calibrated;
        private readonly double[] carried = new double[10];
    }
}
