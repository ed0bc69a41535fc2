// A 1-Wire bus that holds the master to the data sheet's timing, and DS18B20s on it.
namespace Antmicro.Renode.Peripherals.Calgen
{
    using System;
    using System.Collections.Generic;
    using System.Linq;

    public class OneWireBus
    {
        public OneWireBus(Chip chip) { this.chip = chip; }

        public void MasterReset()
        {
            drive = Drive.Released;
            fell = rose = double.NegativeInfinity;
            afterReset = answering = false;
        }

        public void Master(Drive next)
        {
            if(next == drive) return;
            var now = chip.Now;
            if(drive == Drive.High) foreach(var probe in Probes) probe.PowerEnded(now);
            if(next == Drive.Low) BeginSlot(now);
            else if(drive == Drive.Low) EndSlot(now);
            if(next == Drive.High) foreach(var probe in Probes) probe.PowerBegan(now);
            drive = next;
        }

        public bool Level
        {
            get
            {
                if(StuckAt >= 0) return StuckAt == 1;
                if(drive != Drive.Released) return drive == Drive.High;
                var now = chip.Now;
                // Only from 60 to 75 us is every part sure to show its presence.
                if(afterReset) return !(answering && now - rose >= 60 && now - rose <= 75);
                if(answering && now - fell > 15 && now - fell < 60) chip.Violation($"a 1-Wire bit was sampled {now - fell:F1} us into its slot");
                return now - fell > 15 || answer;
            }
        }

        public volatile Probe[] Probes = new Probe[0];
        public volatile int StuckAt = -1;

        private void BeginSlot(double now)
        {
            if(now - rose < (afterReset ? 480 : 1) || now - fell < 61) chip.Violation($"a 1-Wire slot began {now - fell:F1} us after the last");
            fell = now;
            afterReset = false;
            var offers = Connected.Select(probe => probe.BeginSlot(now)).ToArray();
            answering = offers.Any(offer => offer.HasValue);
            answer = offers.All(offer => offer ?? true);
        }

        private void EndSlot(double now)
        {
            var low = now - fell;
            rose = now;
            afterReset = low >= 480 && low <= 960;
            if(afterReset) answering = Connected.Any();
            else if(low < 1 || low > 15 && low < 60 || low > 120) chip.Violation($"the 1-Wire line was held low for {low:F1} us");
            foreach(var probe in Connected)
            {
                if(afterReset) probe.BusReset();
                else probe.EndSlot(low <= 15, now);
            }
        }

        private Probe[] Connected => StuckAt < 0 ? Probes : new Probe[0];
        private Drive drive;
        private double fell, rose;
        private bool afterReset, answering, answer;
        private readonly Chip chip;
    }

    public class Probe
    {
        public Probe(Chip chip, byte[] rom, bool parasite, bool clone)
        {
            this.chip = chip;
            this.rom = rom;
            this.parasite = parasite;
            this.clone = clone;
            PowerUp();
        }

        public void BusReset()
        {
            script = Serve().GetEnumerator();
            script.MoveNext();
        }

        // The bit that it sends in this slot, if it does.
        public bool? BeginSlot(double now)
        {
            Settle(now);
            if(converting && parasite) PowerUp(); // the line fell, and its supply with it
            return script?.Current?.Invoke();
        }

        public void EndSlot(bool bit, double now)
        {
            heard = heard >> 1 | (bit ? 0x80 : 0);
            slotEnd = now;
            if(script != null && !script.MoveNext()) script = null;
        }

        public void PowerBegan(double now) { powered = now - began <= 10; }

        public void PowerEnded(double now)
        {
            Settle(now);
            powered = false;
        }

        public double Celsius = 20;
        public int FlippedBit = -1;
        public bool BrownsOut;

        // Yields, for each slot, what it will send, or null to listen.
        private IEnumerable<Func<bool>> Serve()
        {
            foreach(var slot in Listen()) yield return slot;
            var command = heard;
            for(var i = 0; i < 64 && command != 0xCC; i++)
            {
                var bit = (rom[i / 8] >> i % 8 & 1) != 0;
                if(command == 0xF0 || command == 0x33) yield return () => bit;
                if(command == 0x33) continue;
                if(command == 0xF0) yield return () => !bit;
                else if(command != 0x55) chip.Violation($"the DS18B20 has no ROM command 0x{command:X}");
                yield return null;
                if(heard >= 0x80 != bit) yield break;
            }
            if(command == 0xF0) yield break;
            foreach(var slot in Listen()) yield return slot;
            switch(heard)
            {
            case 0x44:
                converting = true;
                began = slotEnd;
                while(true) yield return () => !converting;
            case 0xB4:
                while(true) yield return () => !parasite;
            case 0x4E:
                for(var i = 2; i < 5; i++)
                {
                    foreach(var slot in Listen()) yield return slot;
                    pad[i] = (byte)(i < 4 ? heard : clone ? 0x7F : heard & 0x60 | 0x1F); // the clone keeps 12 bits
                }
                break;
            case 0xBE:
                var sent = pad.Append(Crc(pad)).ToArray();
                var flipped = FlippedBit;
                foreach(var i in Enumerable.Range(0, 72)) yield return () => (sent[i / 8] >> i % 8 & 1) != 0 ^ i == flipped;
                break;
            default:
                chip.Violation($"the DS18B20 was sent 0x{heard:X}, which could alter its EEPROM or trim");
                break;
            }
        }

        private void Settle(double now)
        {
            var spare = 3 - (pad[4] >> 5);
            if(converting && BrownsOut && now - began > 20000) PowerUp();
            if(!converting || now - began < 750000 >> spare) return;
            converting = false;
            // Bits below the resolution are undefined, so they are set here to catch a reader that keeps them.
            var code = parasite && !powered ? 0x07FF : (int)Math.Round(Celsius * (16 >> spare)) << spare | (1 << spare) - 1;
            pad[0] = (byte)code;
            pad[1] = (byte)(code >> 8);
        }

        private void PowerUp()
        {
            pad = new byte[] { (byte)(clone ? 0x90 : 0x50), (byte)(clone ? 0x01 : 0x05), 0x4B, 0x46, 0x7F, 0xFF, 0x0C, 0x10 };
            converting = false;
            script = null;
        }

        private static IEnumerable<Func<bool>> Listen() => Enumerable.Repeat<Func<bool>>(null, 8);

        private static byte Crc(byte[] data)
        {
            var crc = 0;
            for(var i = 0; i < 8 * data.Length; i++) crc = ((crc ^ data[i / 8] >> i % 8) & 1) * 0x8C ^ crc >> 1;
            return (byte)crc;
        }

        private IEnumerator<Func<bool>> script;
        private byte[] pad;
        private int heard;
        private double began, slotEnd;
        private bool converting, powered;
        private readonly Chip chip;
        private readonly byte[] rom;
        private readonly bool parasite, clone;
    }
}
